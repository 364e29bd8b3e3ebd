"""The server's endpoints, variables and methods."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime, timezone

from asyncua import Node, Server, ua

from sorter.config.line import LineFile
from sorter.config.plant import PLANT_COMMANDS, OpcUaOptions
from sorter.console.logins import Logins
from sorter.console.users import Role, users_path
from sorter.core.line_status import LineStatus
from sorter.plant.command_queue import CommandQueue
from sorter.plant.line_access import Command
from sorter.plant.opcua.identity import load_identity
from sorter.plant.opcua.sessions import SessionServer, calling_user
from sorter.plant.points import DataPoint, command_points, line_points

NAMESPACE = "urn:sorter:line"

_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_TYPES = {
    bool: ua.VariantType.Boolean,
    int: ua.VariantType.Int64,
    float: ua.VariantType.Double,
    str: ua.VariantType.String,
}
_LARGEST_REQUEST = 1 << 20
_ANSWERS_WITHIN_S = 1.0

logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # It logs each client's mistakes, with what they sent.


@asynccontextmanager
async def serving(
    config: LineFile, options: OpcUaOptions, command: Command
) -> AsyncIterator[Callable[[LineStatus | None], Awaitable[None]]]:
    """Gives the function that shows a new status, or None while the daemon does not answer."""
    logins = Logins(users_path(config.source.path), config.console)
    logins.read_users()
    server = await _secure_server(config, options, logins)
    nodes = _Nodes(server, options, logins, CommandQueue(config, command))
    await nodes.add(config)
    async with server:
        for endpoint in await server.get_endpoints():
            if endpoint.SecurityMode == ua.MessageSecurityMode.None_:  # No client is invited to send a password there.
                tokens = endpoint.UserIdentityTokens
                tokens[:] = [each for each in tokens if each.TokenType == ua.UserTokenType.Anonymous]
        yield nodes.refresh


async def _secure_server(config: LineFile, options: OpcUaOptions, logins: Logins) -> Server:
    identity = load_identity(config, options)
    server = Server(SessionServer(options, logins))
    server.name, server.manufacturer_name, server.product_uri = config.console.title, "sorter", "urn:sorter"
    server.application_type = ua.ApplicationType.Server
    await server.init()
    await server.set_application_uri(identity.uri)
    server.iserver.certificate, server.iserver.private_key = identity.certificate, identity.key
    host = f"[{options.address}]" if ":" in options.address else options.address
    server.set_endpoint(f"opc.tcp://{host}:{options.port}")
    server.limits.max_message_size = _LARGEST_REQUEST
    server.limits.max_chunk_count = _LARGEST_REQUEST // 8192
    if options.anonymous:
        server.set_security_policy([*_ENCRYPTED, ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.UserNameIdentityToken, ua.AnonymousIdentityToken])
    else:
        server.set_security_policy(_ENCRYPTED)
        server.set_identity_tokens([ua.UserNameIdentityToken])
    return server


class _Nodes:
    def __init__(self, server: Server, options: OpcUaOptions, logins: Logins, queue: CommandQueue) -> None:
        self._server, self._options, self._logins, self._queue = server, options, logins, queue
        self._variables: dict[DataPoint, Node] = {}
        self._shown: dict[DataPoint, object] = {}
        self._reading_users: asyncio.Future[None] | None = None

    async def add(self, config: LineFile) -> None:
        queue, index = self._queue, await self._server.register_namespace(NAMESPACE)
        points = [
            *line_points([outlet.name for outlet in config.outlets], config.plc.recipes if config.plc else ()),
            *command_points(queue),
        ]

        def named(*path: str) -> tuple[ua.NodeId, ua.QualifiedName]:
            return ua.NodeId(".".join(path), index), ua.QualifiedName(path[-1], index)

        root = await self._server.nodes.objects.add_object(*named("Sorter"))
        folders = {name: await root.add_object(*named(name)) for name in dict.fromkeys(each.folder for each in points)}
        for point in points:
            blank = ua.Variant(point.kind(), _TYPES[point.kind])
            self._variables[point] = await folders[point.folder].add_variable(*named(point.folder, point.name), blank)
        for verb in PLANT_COMMANDS:
            name = ua.Argument(Name="Name", DataType=ua.NodeId(ua.ObjectIds.String), ValueRank=-1)
            title, inputs = ("UseRecipe", [name]) if verb == "recipe" else (verb.title(), [])
            await folders["Commands"].add_method(*named("Commands", title), self._method(verb), inputs, [])
        await self.refresh(None)

    async def refresh(self, status: LineStatus | None) -> None:
        """With no status, every variable is bad, as zeros would pass for a line that stands still."""
        now = datetime.now(timezone.utc)
        for point, node in self._variables.items():
            value = point.read(status) if status else None
            missing = ua.StatusCodes.BadNoData if status else ua.StatusCodes.BadNoCommunication
            shown = (value, missing)
            if self._shown.get(point) == shown:
                continue
            self._shown[point] = shown
            if value is None:
                data = ua.DataValue(StatusCode=ua.StatusCode(missing), SourceTimestamp=now)
            else:
                data = ua.DataValue(ua.Variant(point.kind(value), _TYPES[point.kind]), SourceTimestamp=now)
            await self._server.write_attribute_value(node.nodeid, data)
        if not self._reading_users or self._reading_users.done():  # A frozen disk must not hold up a stop.
            self._reading_users = asyncio.get_running_loop().run_in_executor(None, self._logins.read_users)

    def _method(self, verb: str) -> Callable[..., Awaitable[ua.StatusCode]]:
        async def method(parent: ua.NodeId, *arguments: ua.Variant) -> ua.StatusCode:
            return ua.StatusCode(await self._give(verb, [each.Value for each in arguments]))

        return method

    async def _give(self, verb: str, arguments: list[object]) -> str:
        """Returns the name of a status code:

        - `Good`: the daemon has taken the command.
        - `GoodCompletesAsynchronously`: it takes over a second, as a change of recipe may. Watch `Commands.Result`.
        - `BadInvalidState`: the daemon refused it. `Commands.Refusal` says why.
        - `BadUserAccessDenied`: this user may not. A viewer may stop, and the others need an operator.
        - `BadNotExecutable`: the command is not in `opcua.allow`.
        - `BadInvalidArgument`: `UseRecipe` takes one text, and the others nothing.
        - `BadTooManyOperations`: an earlier command is still under way. A stop never gets this.
        """
        user = calling_user.get()
        if not self._logins.is_current(user) or user.role < (Role.viewer if verb == "stop" else Role.operator):
            return "BadUserAccessDenied"
        if verb not in self._options.allow:
            return "BadNotExecutable"
        if list(map(type, arguments)) != ([str] if verb == "recipe" else []):
            return "BadInvalidArgument"
        if verb != "stop" and self._queue.is_busy:
            return "BadTooManyOperations"
        outcome = asyncio.wrap_future(self._queue.submit(f"{user.name} (OPC UA)", verb, *map(str, arguments)))
        # A connection's requests take turns, so a long wait here would hold up that client's stop.
        await asyncio.wait([outcome], timeout=_ANSWERS_WITHIN_S)
        if not outcome.done():
            return "GoodCompletesAsynchronously"
        return "BadInvalidState" if outcome.result() else "Good"
