"""The line file's [console] table."""

from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from sorter.config.toml_file import ONE_OR_MORE, Name, Section, Text

LOOPBACK = "127.0.0.1"


def _an_address(address: str) -> str:
    try:
        return str(ip_address(LOOPBACK if address == "localhost" else address.strip("[]")))
    except ValueError:
        raise ValueError(
            f'"{address}" is not an IP address. Give one of this computer\'s, or "0.0.0.0" for all, with no port'
        ) from None


Address = Annotated[Name, AfterValidator(_an_address)]


class ConsoleOptions(Section):
    enabled: bool = True
    """Whether the page and the HTTP API are served."""
    title: Annotated[Text, Field(max_length=40)] = "Sorter"
    """The line's name on the page and in reports, of up to 40 characters."""
    address: Address = LOOPBACK
    """One of this computer's IP addresses, or `"0.0.0.0"` or `"::"` for all. Until there is a user, only this computer
    is served."""
    port: int | None = Field(default=None, ge=0, le=65_535)
    """A TCP port, such as 8470. 0 is any free one. By default 8470, or a free one if that is taken. Give each line its
    own if a computer runs several."""
    names: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    """The host names or outside addresses by which browsers reach it, such as `["line1.example.com"]`."""
    panel_role: Literal["none", "viewer", "operator", "technician"] | None = None
    """The role of someone at this computer who has not logged in. By default `"technician"` while there are no users,
    and then `"viewer"`. Use `"none"` behind a proxy or a tunnel."""
    certificate: Text | None = None
    """The path of a PEM certificate, for HTTPS. Without it, passwords cross the network unencrypted."""
    key: Text | None = None
    """The path of the certificate's private key, in PEM form."""

    @field_validator("names")
    @classmethod
    def _are_bare(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name.count(":") == 1 or set(name) & set("/*, "):
                raise ValueError(
                    f'"{name}" is not a host\'s name. Write each as in ["line1.example.com"], with no port'
                )
        return tuple(name.strip("[]").removesuffix(".") for name in names)

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> "ConsoleOptions":
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate. Add certificate, or remove key")
        return self
