//! What the environment says about the network.

use std::sync::Arc;
use std::time::Duration;

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};
use weir_core::{Error, Result, bail, error};

const TLS_FILES: [&str; 3] = ["WEIR_TLS_CERTIFICATE", "WEIR_TLS_KEY", "WEIR_TLS_AUTHORITY"];

#[derive(Clone)]
pub struct Settings {
    /// A call to a task that has gone silent fails within this time.
    pub timeout: Duration,
    /// How long to wait for a task that has not started yet.
    pub startup_wait: Duration,
    /// Where servers listen, in place of the host that the cluster gives them.
    pub listen_host: Option<String>,
    tls: Option<Credentials>,
}

/// Each in PEM.
#[derive(Clone)]
struct Credentials {
    certificate: Vec<u8>,
    key: Vec<u8>,
    authority: Vec<u8>,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let fails_fast =
            variable("GRPC_FAIL_FAST").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let startup_wait = seconds("WEIR_CLUSTER_STARTUP_WAIT", if fails_fast { 0 } else { 60 })?;
        let timeout = seconds("WEIR_CLUSTER_TIMEOUT", 20)?;
        if timeout.is_zero() {
            bail!(InvalidArgument, "WEIR_CLUSTER_TIMEOUT must be more than 0 seconds");
        }
        Ok(Self { timeout, startup_wait, listen_host: variable("WEIR_LISTEN_HOST"), tls: tls()? })
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub(crate) fn client_tls(&self) -> Result<Option<TlsConnector>> {
        let Some(Credentials { certificate, key, authority }) = &self.tls else { return Ok(None) };
        let chain = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(chain(authority).map_err(bad_tls)?);
        let key = PrivateKeyDer::from_pem_slice(key).map_err(bad_tls)?;
        #[expect(deprecated, reason = "the servers of tonic use it too")]
        let builder = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
        let mut config = (builder.with_safe_default_protocol_versions().map_err(bad_tls)?)
            .with_root_certificates(roots)
            .with_client_auth_cert(chain(certificate).map_err(bad_tls)?, key)
            .map_err(bad_tls)?;
        config.alpn_protocols = vec![b"h2".into()];
        Ok(Some(Arc::new(config).into()))
    }

    /// It admits only clients whose certificates the authority has signed.
    pub(crate) fn server_tls(&self) -> Option<ServerTlsConfig> {
        let Credentials { certificate, key, authority } = self.tls.as_ref()?;
        Some(
            ServerTlsConfig::new()
                .identity(Identity::from_pem(certificate, key))
                .client_ca_root(Certificate::from_pem(authority))
                .timeout(self.timeout),
        )
    }
}

pub(crate) fn bad_tls(cause: impl std::error::Error) -> Error {
    let cause = cause.source().unwrap_or(&cause);
    error!(InvalidArgument, "the files that WEIR_TLS_* name are no use: {cause}")
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn seconds(name: &str, default: u64) -> Result<Duration> {
    let Some(text) = variable(name) else { return Ok(Duration::from_secs(default)) };
    let number = text.trim().parse().ok().filter(|number| (0.0..=1e9).contains(number));
    let malformed = || error!(InvalidArgument, "{name} must be a number of seconds, not '{text}'");
    number.map(Duration::from_secs_f64).ok_or_else(malformed)
}

/// Half a configuration is an error, and never plain text.
fn tls() -> Result<Option<Credentials>> {
    if TLS_FILES.iter().all(|name| variable(name).is_none()) {
        return Ok(None);
    }
    let [certificate, key, authority] = TLS_FILES.map(|name| {
        let Some(path) = variable(name) else {
            bail!(
                InvalidArgument,
                "{name} is not set, and TLS needs all of {}",
                TLS_FILES.join(", ")
            );
        };
        std::fs::read(&path)
            .map_err(|cause| error!(NotFound, "cannot read {name}, {path}: {cause}"))
    });
    Ok(Some(Credentials { certificate: certificate?, key: key?, authority: authority? }))
}
