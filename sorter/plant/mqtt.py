"""Keeps the latest status at an MQTT broker. It is the one file that imports paho."""

import hashlib
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from sorter.config.plant import MqttOptions
from sorter.core.alarms import NO_BROKER, TOPIC_DENIED, Alarm
from sorter.core.backoff import Backoff
from sorter.core.errors import Fault, InputError
from sorter.core.files import read_text
from sorter.plant.line_access import Latest
from sorter.plant.topics import ONLINE, TopicUpdate, base_topic, updates_of

_KEEP_ALIVE_S = 15
_TICK_S = 0.2
_LONGEST_PASSWORD = 4096


class _Unanswered(Fault):
    """As a broker that does not speak this version of MQTT leaves a connection."""


@dataclass
class _Sent:
    update: TopicUpdate
    sent_s: float
    message_id: int
    answer: ReasonCode | None = None

    @property
    def denied(self) -> bool:
        return self.answer is not None and self.answer.is_failure


class Publisher:
    """It never says goodbye, so however its connection ends, the broker publishes its will.

    A topic waits for its last message to be acknowledged, so nothing piles up for a slow broker.
    """

    def __init__(self, options: MqttOptions, resolve: Callable[[str], Path], latest: Latest) -> None:
        self._options, self._resolve, self._latest = options, resolve, latest
        self._base, self._port = base_topic(options), options.port or (8883 if options.tls else 1883)
        self._alarms: list[Alarm] = []
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="mqtt", daemon=True).start()

    def alarms(self) -> list[Alarm]:
        return self._alarms

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        backoff = Backoff(first_s=1, stayed_up_s=30)
        while not self._closed.is_set():
            began_s = time.monotonic()
            try:
                self._try_each_version()
            except Exception as error:  # Whatever the other end sends, this thread must go on trying.
                problem = self._explain(error).rstrip(".")
                self._alarms = [NO_BROKER(host=self._options.host, port=self._port, problem=problem)]
            self._closed.wait(backoff.wait_s(time.monotonic() - began_s))

    def _explain(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted: {error.verify_message}"
        if isinstance(error, ssl.SSLError | ConnectionResetError) and self._options.tls:
            return f"TLS failed ({getattr(error, 'reason', None) or error.strerror}). Does it use TLS on that port"
        return getattr(error, "strerror", None) or str(error)

    def _try_each_version(self) -> None:
        """Only MQTT 5 lets a broker say that it denies a topic. In 3.1.1 it acknowledges the message, and drops it."""
        try:
            self._connect_and_publish(MQTTProtocolVersion.MQTTv5)
        except _Unanswered:
            self._connect_and_publish(MQTTProtocolVersion.MQTTv311)

    def _connect_and_publish(self, version: MQTTProtocolVersion) -> None:
        client, sent = self._new_client(version), dict[str, _Sent]()
        answers: list[ReasonCode] = []
        denials: dict[str, str] = {}

        def acknowledged(_client: Client, _data: object, message_id: int, answer: ReasonCode, _more: object) -> None:
            for topic, each in sent.items():
                if each.message_id == message_id and each.answer is None:
                    each.answer = answer
                    denials[f"{self._base}/{topic}"] = str(answer) if each.denied else ""

        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
        client.on_publish = acknowledged
        try:
            client.connect(self._options.host, self._port, _KEEP_ALIVE_S)
            while not self._closed.is_set():
                if client.loop(_TICK_S) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    raise _why_it_ended(answers)
                if client.is_connected():
                    self._alarms = self._alarms_of(denials)
                    self._publish(client, sent)
        finally:
            if connection := client.socket():
                connection.close()

    def _alarms_of(self, denials: dict[str, str]) -> list[Alarm]:
        topics = sorted(topic for topic, reason in denials.items() if reason)
        if not topics:
            return []
        return [TOPIC_DENIED(host=self._options.host, topics=", ".join(topics), reason=denials[topics[0]])]

    def _publish(self, client: Client, sent: dict[str, _Sent]) -> None:
        now_s = time.monotonic()
        for update in updates_of(self._latest()):
            if last := sent.get(update.topic):
                is_owed = update.repeats or update != last.update or last.denied
                is_due = is_owed and now_s - last.sent_s >= self._options.every_s
                if last.answer is None or not (is_due or update.trigger != last.update.trigger):
                    continue
            receipt = client.publish(f"{self._base}/{update.topic}", update.payload(self._options.line), 1, retain=True)
            if receipt.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
                raise Fault("the connection was lost")
            sent[update.topic] = _Sent(update, now_s, receipt.mid)

    def _new_client(self, version: MQTTProtocolVersion) -> Client:
        """Its files are read at each connection, so a renewed certificate or password needs no restart."""
        options = self._options
        # With the same id each time, the broker ends a dead connection before its will could follow our first word.
        id = f"sorter{hashlib.sha256(self._base.encode()).hexdigest()[:16]}"
        client = Client(CallbackAPIVersion.VERSION2, id, protocol=version, reconnect_on_failure=False)
        client.will_set(f"{self._base}/{ONLINE}", "false", 1, retain=True)
        if options.username:
            client.username_pw_set(options.username, self._password())
        if options.tls:
            client.tls_set_context(self._tls())
        return client

    def _password(self) -> str | None:
        if not self._options.password_file:
            return None
        password = read_text(path := self._resolve(self._options.password_file)).strip()
        if not 0 < len(password) <= _LONGEST_PASSWORD or "\n" in password or "\0" in password:
            raise InputError(f"{path}: must hold the password alone, on one line of UTF-8 text.")
        return password

    def _tls(self) -> ssl.SSLContext:
        names = self._options.ca_file, self._options.certificate, self._options.key
        authority, certificate, key = (self._resolve(name) if name else None for name in names)
        try:
            context = ssl.create_default_context(cafile=authority)
            if certificate:
                context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            why = "each must be in PEM form, with no password" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"{' or '.join(filter(None, names))} cannot be used: {why}") from None
        return context


def _why_it_ended(answers: list[ReasonCode]) -> Fault:
    if not answers:
        return _Unanswered("it hung up, or did not answer")
    if not answers[0].is_failure:
        return Fault("the connection was lost")
    kind = _Unanswered if answers[0] == "Unsupported protocol version" else Fault
    return kind(f"it refuses this line: {answers[0]}")
