// SPDX-License-Identifier: Apache-2.0
// Contracts whose calldata the wallet cannot decode. They guard nothing, and belong on a local chain only.
pragma solidity ^0.8.24;

interface Token {
    function transfer(address to, uint256 amount) external returns (bool);
    function transferFrom(address from, address to, uint256 amount) external returns (bool);
}

interface Permit2 {
    function transferFrom(address from, address to, uint160 amount, address token) external;
}

/// Swaps at whatever rate the caller names.
contract Exchange {
    Permit2 constant PERMIT2 = Permit2(0x000000000022D473030F116dDEE9F6B43aC78BA3);

    function swap(Token sold, uint256 amountIn, Token bought, uint256 amountOut) external {
        sold.transferFrom(msg.sender, address(this), amountIn);
        bought.transfer(msg.sender, amountOut);
    }

    function swapByPermit2(address sold, uint160 amountIn, Token bought, uint256 amountOut) external {
        PERMIT2.transferFrom(msg.sender, address(this), amountIn, sold);
        bought.transfer(msg.sender, amountOut);
    }

    /// Uses an allowance in a transaction that is not its owner's.
    function pull(Token token, address owner, uint256 amount) external {
        token.transferFrom(owner, address(this), amount);
    }
}

/// Keeps each caller's last note, and fails on request.
contract Notebook {
    mapping(address => uint256) public notes;

    error OutOfPaper(uint256 wanted);

    function note(uint256 value) external payable {
        notes[msg.sender] = value;
    }

    function fail(string calldata reason) external pure {
        revert(reason);
    }

    function failWithCustomError() external pure {
        revert OutOfPaper(7);
    }
}

/// A token that has more ways to move than ERC-20's, as those of ERC-677 do.
contract Voucher {
    mapping(address => uint256) public balanceOf;

    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed owner, address indexed spender, uint256 amount);

    function mint(address to, uint256 amount) external {
        balanceOf[to] += amount;
    }

    function give(address to, uint256 amount) public {
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
        emit Transfer(msg.sender, to, amount);
    }

    function approveAndGive(address to, uint256 allowed, uint256 given) external {
        emit Approval(msg.sender, to, allowed);
        give(to, given);
    }
}
