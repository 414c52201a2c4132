//! The ways to a wallet: with a token, or with the password.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use purser_api::{Client, Command, Home, Locator};
use purser_core::{Refusal, Rule};
use purser_daemon::{HomeLock, Sidecar};
use purser_keys::{KeyError, Secret};
use purser_ledger::Site;
use serde::de::DeserializeOwned;

use crate::args::Common;

impl Common {
    pub fn home(&self) -> Result<Home> {
        Ok(Home::locate(self.home.clone())?)
    }

    /// `PURSER_URL` and `PURSER_TOKEN_FILE` stand in for a home that belongs to another user.
    pub fn locator(&self, token_file: Option<PathBuf>) -> Result<Locator> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let url = set("PURSER_URL").map(|url| url.to_string_lossy().parse::<url::Url>());
        let url = url.transpose().context("PURSER_URL is not a URL like http://127.0.0.1:7402")?;
        Ok(Locator {
            home: self.home()?,
            url,
            token_file: set("PURSER_TOKEN_FILE").map(Into::into).or(token_file),
            token: String::new(),
        })
    }

    pub fn viewer(&self) -> Result<Client> {
        Ok(Client::new(self.locator(Some(self.home()?.viewer_token()))?))
    }

    /// The home, if it holds a key.
    pub fn wallet_home(&self) -> Result<Home> {
        let home = self.home()?;
        let (dir, keystore) = (home.dir().display(), home.keystore());
        match (keystore.exists(), purser_ledger::exists(home.dir())) {
            (true, _) => Ok(home),
            (false, false) => bail!("{dir} holds no wallet; run `purser init`, or pass --home DIR"),
            (false, true) => bail!(
                "{} is missing; restore it, or run `purser init --import` with the recovery phrase",
                keystore.display()
            ),
        }
    }

    pub async fn unlock(&self) -> Result<Secret> {
        let path = self.wallet_home()?.keystore();
        let keystore =
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let secret = Secret::decrypt(&keystore, &self.password()?);
        if matches!(secret, Err(KeyError::WrongPassword)) {
            Client::new(self.locator(None)?).report_failed_login().await;
        }
        Ok(secret?)
    }

    /// The operator's key, for reading the ledger without the sidecar.
    pub async fn site(&self) -> Result<Site> {
        Ok(purser_daemon::site(&self.home()?, &self.unlock().await?)?)
    }

    pub async fn operator(&self) -> Result<Operator> {
        let secret = self.unlock().await?;
        let locator = self.locator(None)?;
        Ok(Operator { site: purser_daemon::site(&locator.home, &secret)?, secret, locator })
    }

    /// Whether to try with the password what a token could not do.
    pub fn may_try_password(&self, why: &Refusal) -> bool {
        let can_ask = !self.is_interactive() || std::io::IsTerminal::is_terminal(&std::io::stdin());
        can_ask && matches!(why.rule, Rule::WalletUnavailable | Rule::Unauthorized)
    }
}

pub struct Operator {
    secret: Secret,
    pub site: Site,
    locator: Locator,
}

impl Operator {
    /// Through the running sidecar, or else through one that lives for this command alone.
    pub async fn order<T: DeserializeOwned>(&self, command: Command) -> Result<T> {
        let home = &self.locator.home;
        let outcome = match HomeLock::take(home)? {
            None => {
                let sidecar = Client::new(self.locator.clone());
                if sidecar.health().await.is_err() {
                    bail!(
                        "a process holds {}, but no sidecar answers where sidecar.json says. If this \
                         lasts, that file was edited: stop the sidecar, which also stops all payments",
                        home.dir().display()
                    );
                }
                sidecar.operate(&*self.site.seal, &command).await
            }
            Some(lock) => {
                let sidecar =
                    Sidecar::open(home.clone(), lock, &self.secret, crate::output::warnings())?;
                let outcome = sidecar.operate(command).await;
                sidecar.close().await;
                outcome
            }
        };
        Ok(serde_json::from_value(outcome?)?)
    }
}
