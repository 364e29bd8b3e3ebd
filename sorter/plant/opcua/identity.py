"""The server's certificate and key: the builder's own, or a pair that it makes once and keeps."""

import socket
from pathlib import Path
from typing import NamedTuple

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from sorter.config.line import LineFile
from sorter.config.plant import OPCUA_FOLDER, OpcUaOptions
from sorter.core.errors import InputError
from sorter.core.files import read_text, write_whole

_VALID_DAYS = 36_500  # Even if it is made while the clock is unset.


class ServerIdentity(NamedTuple):
    certificate: x509.Certificate
    key: RSAPrivateKey
    uri: str
    """Clients refuse a server whose application URI is not its certificate's."""


def load_identity(config: LineFile, options: OpcUaOptions) -> ServerIdentity:
    if options.certificate and options.key:
        return _read(config.resolve(options.certificate), config.resolve(options.key))
    folder = config.resolve(config.line.data_dir) / OPCUA_FOLDER
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not certificate.exists():
            _make(certificate, key, options.port)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}.") from None
    return _read(certificate, key)


def _read(certificate_path: Path, key_path: Path) -> ServerIdentity:
    try:
        certificate = x509.load_pem_x509_certificate(read_text(certificate_path).encode())
        key = load_pem_private_key(read_text(key_path).encode(), password=None)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        if isinstance(key, RSAPrivateKey) and key.public_key() == certificate.public_key():
            return ServerIdentity(certificate, key, uri)
    except (ValueError, TypeError, IndexError, x509.ExtensionNotFound):
        pass
    raise InputError(
        f"{certificate_path} and {key_path} must be an RSA pair in PEM form, with no password, "
        "and with a URI among the certificate's alternative names."
    )


def _make(certificate_path: Path, key_path: Path, port: int) -> None:
    """The certificate is written last, so that it never stands without its key."""
    host, key = socket.gethostname(), cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{host}:sorter:{port}"), x509.DNSName(host)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = cert_gen.generate_self_signed_app_certificate(key, "sorter", {}, names, uses, _VALID_DAYS)
    write_whole(key_path, cert_gen.dump_private_key_as_pem(key))
    key_path.chmod(0o600)
    write_whole(certificate_path, certificate.public_bytes(Encoding.PEM))
