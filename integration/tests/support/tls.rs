//! Certificates for the servers that tests start.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use super::{NODE, run_in};
use crate::net::tls::provider;

/// Makes `ca.crt`, and `server.crt` with `server.key` for the node's address. Returns the CA's PEM.
pub fn private_ca(directory: &Path) -> String {
    private_ca_for(directory, &format!("IP:{NODE}"))
}

/// Does the same for another subject, such as `DNS:name`.
pub fn private_ca_for(directory: &Path, subject: &str) -> String {
    let generate = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    run_in(directory, &format!("{generate} -subj /CN=private-ca -keyout ca.key -out ca.crt"));
    let issuer = "-CA ca.crt -CAkey ca.key";
    let leaf = format!("-addext subjectAltName={subject} -addext basicConstraints=CA:FALSE");
    run_in(directory, &format!("{generate} {issuer} -subj /CN=server {leaf} -keyout server.key -out server.crt"));
    std::fs::read_to_string(directory.join("ca.crt")).unwrap()
}

/// Uses the certificate that `private_ca` made in this directory.
pub fn acceptor(directory: &Path) -> TlsAcceptor {
    let chain = vec![CertificateDer::from_pem_file(directory.join("server.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(directory.join("server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    Arc::new(config).into()
}
