"""The line file's [metrics], [mqtt], [plc] and [opcua] tables. docs/plant.md describes each key."""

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
    address: Address = LOOPBACK
    port: int
    clients: Annotated[tuple[Annotated[Text, AfterValidator(_network)], ...], ONE_OR_MORE] = ()
    most_connections: int = Field(default=8, ge=1, le=64)
    idle_s: float = Field(default=60, ge=1, le=86_400)

    def admits(self, host: str) -> bool:
        return not self.clients or any(ip_address(host) in ip_network(each) for each in self.clients)


class MetricsOptions(Listening):
    port: int = Field(default=9470, ge=1, le=65_535, description="a TCP port, such as 9470")


class _TakesCommands(Listening):
    allow: Annotated[tuple[_Command, ...], ONE_OR_MORE] = Field((), description='a list such as ["start", "stop"]')

    @model_validator(mode="after")
    def _can_stop(self) -> "_TakesCommands":
        if {"start", "drain"} & set(self.allow) and "stop" not in self.allow:
            raise ValueError('a PLC that may move the belt must be able to stop it. Add "stop" to allow')
        return self


class PlcOptions(_TakesCommands):
    port: int = Field(default=5020, ge=1, le=65_535, description="a TCP port, such as 5020")
    recipes: Annotated[tuple[Text, ...], ONE_OR_MORE] = Field((), description='a list such as ["corn", "peas"]')

    @model_validator(mode="after")
    def _is_safe(self) -> "PlcOptions":
        if "recipe" in self.allow and not self.recipes:
            raise ValueError('a PLC picks a recipe by its number. Add a list such as recipes = ["corn", "peas"]')
        if self.allow and not self.clients and not ip_address(self.address).is_loopback:
            raise ValueError('Modbus has no password, so say who may give commands, as in clients = ["192.168.0.10"]')
        return self


class OpcUaOptions(_TakesCommands):
    port: int = Field(default=4840, ge=1, le=65_535, description="a TCP port, such as 4840")
    anonymous: bool = False
    certificate: Text | None = None
    key: Text | None = None

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> "OpcUaOptions":
        if bool(self.certificate) != bool(self.key):
            raise ValueError("a certificate and its key go together. Give both, or neither to have them made")
        return self


class MqttOptions(Section):
    enabled: bool = True
    host: Name = Field(description='the broker\'s name or address, such as "broker.example.com"')
    port: int | None = Field(default=None, ge=1, le=65_535, description="a TCP port, such as 8883")
    line: Annotated[Text, Field(max_length=100)] = Field(description='a name that no other line has, such as "line-1"')
    topic: Annotated[Text, Field(max_length=200)] = "sorter"
    every_s: float = Field(default=5, ge=0.25, le=3600)
    tls: bool = True
    ca_file: Text | None = None
    certificate: Text | None = None
    key: Text | None = None
    username: Text | None = None
    password_file: Text | None = None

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
