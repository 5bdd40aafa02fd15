"""The network's certificate authority, and the certificates that it issues.

A certificate's role is its organisational unit. A member's common name is a hash of its name,
because names are arbitrary text and X.509 allows 64 characters.
"""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from smallpool_shared.errors import SmallpoolError

Role = Literal["coordinator", "member", "invite", "probe"]

# The authority is private and gives this name to the coordinator alone, so members check it in
# place of a host name, and the coordinator can move.
COORDINATOR_NAME = "coordinator.smallpool.invalid"
AUTHORITY_LIFE = timedelta(days=30 * 365)
MEMBER_LIFE = timedelta(days=365)
_CLOCK_SLACK = timedelta(days=2)
_MALFORMED = (ValueError, TypeError, KeyError, UnsupportedAlgorithm, x509.InvalidVersion)


class Untrusted(SmallpoolError):
    """A certificate or signature is damaged, or not from this network."""


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_to_bytes(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_numbers().private_value.to_bytes(32, "big")


def key_from_bytes(data: bytes) -> ec.EllipticCurvePrivateKey:
    try:
        return ec.derive_private_key(int.from_bytes(data, "big"), ec.SECP256R1())
    except ValueError:
        raise Untrusted("a private key is damaged") from None


def key_id(key: ec.EllipticCurvePublicKey) -> str:
    return hashlib.sha256(key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint)).hexdigest()


def signing_request(key: ec.EllipticCurvePrivateKey) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    return builder.sign(key, hashes.SHA256()).public_bytes(Encoding.DER)


def requested_key(request: bytes) -> ec.EllipticCurvePublicKey:
    try:
        parsed = x509.load_der_x509_csr(request)
        if parsed.is_signature_valid:
            return _p256(parsed.public_key())
    except _MALFORMED:
        pass
    raise Untrusted("the signing request is damaged")


@dataclass(frozen=True)
class Holder:
    """What a checked certificate says."""

    role: str
    name_hash: str
    key: ec.EllipticCurvePublicKey
    expires: datetime

    def is_member(self, name: str) -> bool:
        return self.role == "member" and self.name_hash == _name_hash(name)


def check_certificate(certificate: bytes, authority: bytes) -> Holder:
    """Check who issued it. Whether it has expired is for the caller to judge."""
    try:
        parsed = x509.load_der_x509_certificate(certificate)
        parsed.verify_directly_issued_by(x509.load_der_x509_certificate(authority))
        fields = {field.oid: str(field.value) for field in parsed.subject}
        return Holder(
            role=fields[NameOID.ORGANIZATIONAL_UNIT_NAME],
            name_hash=fields.get(NameOID.COMMON_NAME, ""),
            key=_p256(parsed.public_key()),
            expires=parsed.not_valid_after_utc,
        )
    except (InvalidSignature, *_MALFORMED):
        raise Untrusted("a certificate is not from this network") from None


@dataclass(frozen=True)
class Identity:
    """One party's key and certificate, and the authority that it trusts. Certificates are DER."""

    key: ec.EllipticCurvePrivateKey
    certificate: bytes
    authority: bytes


@dataclass(frozen=True)
class Authority:
    key: ec.EllipticCurvePrivateKey
    certificate: bytes

    @classmethod
    def create(cls) -> Self:
        key = new_key()
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "smallpool")])
        builder = _builder(name, name, key.public_key(), AUTHORITY_LIFE).add_extension(
            x509.BasicConstraints(ca=True, path_length=0), critical=True
        )
        return cls(key, builder.sign(key, hashes.SHA256()).public_bytes(Encoding.DER))

    def issue(
        self, role: Role, key: ec.EllipticCurvePublicKey, life: timedelta, name: str | None = None
    ) -> bytes:
        subject = [x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, role)]
        if name is not None:
            subject.append(x509.NameAttribute(NameOID.COMMON_NAME, _name_hash(name)))
        issuer = x509.load_der_x509_certificate(self.certificate).subject
        builder = _builder(x509.Name(subject), issuer, key, life)
        usage = ExtendedKeyUsageOID.CLIENT_AUTH
        if role == "coordinator":
            usage = ExtendedKeyUsageOID.SERVER_AUTH
            names = x509.SubjectAlternativeName([x509.DNSName(COORDINATOR_NAME)])
            builder = builder.add_extension(names, critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(Encoding.DER)

    def new_identity(self, role: Role, life: timedelta, name: str | None = None) -> Identity:
        key = new_key()
        return Identity(key, self.issue(role, key.public_key(), life, name), self.certificate)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePublicKey, life: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        issuer, subject, key, x509.random_serial_number(), now - _CLOCK_SLACK, now + life
    )


def _name_hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()


def _p256(key: object) -> ec.EllipticCurvePublicKey:
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise ValueError("not a P-256 key")
    return key
