"""The line file's [metrics], [mqtt], [plc] and [opcua] tables."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from sorter.config.console import LOOPBACK, Address
from sorter.config.toml_file import ONE_OR_MORE, Name, Section, Text


def _network(given: str) -> str:
    try:
        return str(ip_network(given, strict=False))
    except ValueError:
        raise ValueError(f'"{given}" is not an IP address. Write each as "192.168.0.10" or "192.168.0.0/24"') from None


_Verb = Literal["start", "stop", "reset", "drain", "recipe"]
_Command = Annotated[_Verb, BeforeValidator(lambda given: str(given).strip().lower())]
PLANT_COMMANDS: tuple[str, ...] = get_args(_Verb)
"""In the order of their numbers in the PLC's register."""
OPCUA_FOLDER = "opcua"
"""Under the data folder: the certificate and key that the server has made for itself."""


class Listening(Section):
    enabled: bool = True
    """Whether it is served."""
    address: Address = LOOPBACK
    """The IP address to listen on. `"0.0.0.0"` is every IPv4 interface."""
    port: int
    clients: Annotated[tuple[Annotated[Text, AfterValidator(_network)], ...], ONE_OR_MORE] = ()
    """The addresses or networks that may connect, such as `["192.168.0.0/24"]`. By default, anyone may."""
    most_connections: int = Field(default=8, ge=1, le=64)
    """The most connections at once. One more takes the place of the idlest, but OPC UA refuses it."""
    idle_s: float = Field(default=60, ge=1, le=86_400)
    """The time with no whole request after which a connection is closed."""

    def admits(self, host: str) -> bool:
        return not self.clients or any(ip_address(host) in ip_network(each) for each in self.clients)


class MetricsOptions(Listening):
    """There is no password and no encryption, so keep it on a network that you trust."""

    port: int = Field(default=9470, ge=1, le=65_535)
    """A TCP port, such as 9470."""


class _TakesCommands(Listening):
    allow: Annotated[tuple[_Command, ...], ONE_OR_MORE] = ()
    """A list such as `["start", "stop"]`. Only these commands may be given, and by default there is none. `"start"` and
    `"drain"` need `"stop"` beside them."""

    @model_validator(mode="after")
    def _can_stop(self) -> "_TakesCommands":
        if {"start", "drain"} & set(self.allow) and "stop" not in self.allow:
            raise ValueError('a PLC that may move the belt must be able to stop it. Add "stop" to allow')
        return self


class PlcOptions(_TakesCommands):
    """Modbus has no password and no encryption. So on any address but loopback, `allow` needs `clients`."""

    port: int = Field(default=5020, ge=1, le=65_535)
    """A TCP port, such as 5020. For Modbus's usual 502, the service needs `CAP_NET_BIND_SERVICE` in its
    `AmbientCapabilities` and `CapabilityBoundingSet`."""
    recipes: Annotated[tuple[Text, ...], ONE_OR_MORE] = ()
    """A list such as `["corn", "peas"]`. A PLC knows each recipe by its place in it, from 1."""

    @model_validator(mode="after")
    def _is_safe(self) -> "PlcOptions":
        if "recipe" in self.allow and not self.recipes:
            raise ValueError('a PLC picks a recipe by its number. Add a list such as recipes = ["corn", "peas"]')
        if self.allow and not self.clients and not ip_address(self.address).is_loopback:
            raise ValueError('Modbus has no password, so say who may give commands, as in clients = ["192.168.0.10"]')
        return self


class OpcUaOptions(_TakesCommands):
    port: int = Field(default=4840, ge=1, le=65_535)
    """A TCP port, such as 4840."""
    anonymous: bool = False
    """Whether anyone may read with no password and no encryption. That never allows a command, and no password is taken
    without encryption."""
    certificate: Text | None = None
    """The path of the server's RSA certificate, in PEM form. The server's URI must be among its alternative names. By
    default, a pair is made at the first start, in `opcua/` under `line.data_dir`. A backup holds that pair, and a
    bundle does not."""
    key: Text | None = None
    """The path of the certificate's private key, in PEM form."""

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> "OpcUaOptions":
        if bool(self.certificate) != bool(self.key):
            raise ValueError("a certificate and its key go together. Give both, or neither to have them made")
        return self


class MqttOptions(Section):
    """The files are read at each connection, so renewing them needs no restart."""

    enabled: bool = True
    """Whether anything is published."""
    host: Name
    """The broker's name or address, such as `"broker.example.com"`."""
    port: int | None = Field(default=None, ge=1, le=65_535)
    """A TCP port, such as 8883. By default 8883, or 1883 without TLS."""
    line: Annotated[Text, Field(max_length=100)]
    """A name that no other line has, such as `"line-1"`. Two lines with the same name and `topic` push each other off
    the broker."""
    topic: Annotated[Text, Field(max_length=200)] = "sorter"
    """What every topic begins with, such as `"site-2/hall-1"`."""
    every_s: float = Field(default=5, ge=0.25, le=3600)
    """How often the counts are sent."""
    tls: bool = True
    """Whether the connection is encrypted. The broker's certificate and name are then always verified."""
    ca_file: Text | None = None
    """The path of the certificates that vouch for the broker. By default, the system's."""
    certificate: Text | None = None
    """The path of the line's own certificate, in PEM form, for a broker that asks for one."""
    key: Text | None = None
    """The path of that certificate's private key, in PEM form."""
    username: Text | None = None
    """The line's user at the broker."""
    password_file: Text | None = None
    """The path of a file that holds the password alone. Let only the daemon's user read it. Without TLS, a password
    goes only to a broker on this computer."""

    @model_validator(mode="before")
    @classmethod
    def _holds_no_password(cls, table: object) -> object:
        if isinstance(table, dict) and "password" in map(str.lower, table):
            raise ValueError("a password is not kept here. Put it alone in a file, and name that as password_file")
        return table

    @field_validator("host")
    @classmethod
    def _is_bare(cls, host: str) -> str:
        if host.count(":") == 1 or set(host) & set("/@ "):  # It is not repeated, as it may hold a password.
            raise ValueError('give only the name or address, as in "broker.example.com", and the port as port')
        return host.strip("[]")

    @model_validator(mode="after")
    def _fits_together(self) -> "MqttOptions":
        if self.password_file and not self.username:
            raise ValueError("a password needs its username. Add that")
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate. Add certificate, or remove key")
        if not self.tls and (self.ca_file or self.certificate):
            raise ValueError("certificates are only used with TLS. Remove them, or remove tls = false")
        if not self.tls and self.password_file and not self._is_local():
            raise ValueError("the password would cross the network as plain text. Remove tls = false")
        return self

    def _is_local(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"
