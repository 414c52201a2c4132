"""What a script is told when a request does not succeed."""

import json
import sys
from typing import Any

NOT_SIGNED = "not_signed"
MAYBE_SENT = "maybe_sent"


class SignerRequestError(RuntimeError):
    """The wallet refused a request, or could not be asked.

    `outcome` is `not_signed`, `would_revert` or `maybe_sent`. After `maybe_sent`, only a
    repeat under the same `request_id` is safe.
    """

    def __init__(
        self,
        detail: str = "",
        *,
        rule: str | None = None,
        outcome: str = NOT_SIGNED,
        retryable: bool = False,
        payment: dict[str, Any] | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.rule = rule
        self.outcome = outcome
        self.retryable = retryable
        self.payment = payment
        self.status = status
        self.request_id: str | None = None

    def __str__(self) -> str:
        text = f"{self.detail} (rule: {self.rule})" if self.rule else self.detail
        if self.outcome == MAYBE_SENT and self.request_id:
            text += (
                " This may have gone through. To find out without paying twice, repeat the"
                f" call with request_id={self.request_id!r}, or run this script again unchanged."
            )
        return text


class ApprovalPendingError(SignerRequestError):
    """Nothing is signed until the operator approves `payment`."""

    def __str__(self) -> str:
        payment = self.payment or {}
        return (
            f"Payment {payment.get('id')} needs the operator's approval, and nothing is signed"
            " yet. Ask them to approve it, then run this script again unchanged: that completes"
            f" the same payment. The wallet says: {self.detail}"
        )


def from_response(status: int, body: bytes) -> SignerRequestError:
    """The error that an HTTP failure stands for."""
    try:
        parsed = json.loads(body)
    except ValueError:
        parsed = None
    fields = parsed if isinstance(parsed, dict) else {}
    detail = fields.get("detail") or fields.get("error") or f"the wallet answered HTTP {status}"
    kind = ApprovalPendingError if fields.get("pending") else SignerRequestError
    return kind(
        detail if isinstance(detail, str) else json.dumps(detail),
        rule=fields.get("rule") or ("bad_request" if status == 422 else None),
        outcome=fields.get("outcome") or (NOT_SIGNED if 400 <= status < 500 else MAYBE_SENT),
        retryable=bool(fields.get("retryable")),
        payment=fields.get("payment"),
        status=status,
    )


def bad_request(detail: str) -> SignerRequestError:
    return SignerRequestError(detail, rule="bad_request")


def note(text: str) -> None:
    """Tells whoever runs the script, and leaves its standard output alone."""
    print(f"purser: {text}", file=sys.stderr)
