"""The console and the plant's services."""

from sorter.core.alarms.table import warning

NO_CONSOLE = warning(
    "no-console",
    "The console is not being served: {problem}. The line sorts on.",
    "A key in [console] does not suit this computer, or the process was killed.",
    "Free the port, or correct the key and restart the daemon. It is tried again by itself.",
)
CONSOLE_LOCAL = warning(
    "console-local",
    "The console is served on this computer only, and not on {address}.",
    "It has no users, so anyone on the network could move the line.",
    "Add one with `sorter user add NAME --role technician`.",
)
NO_LOGINS = warning(
    "no-logins",
    "Nobody can log in at the console. {problem}",
    "The file of users was edited, or the daemon may not read it.",
    "Put that right. The console notices by itself.",
)
BAD_CATALOGUE = warning(
    "bad-catalogue",
    "A catalogue of translations is not being used. {problem}",
    "A file in the folder `locale` beside the line file has a mistake.",
    "Check it with `sorter language list`, and restart the daemon.",
)
NO_PLANT_PORT = warning(
    "no-plant-port",
    "[{table}] is not being served at {address}, port {port}: {problem}. The line sorts on.",
    "Another program has the port, the address is not this computer's, or the port is below 1024.",
    "Free the port, or correct the table and restart the daemon. It is tried again by itself.",
)
NO_OPCUA_EXTRA = warning(
    "no-opcua-extra",
    "OPC UA is not being served, as its library is not installed. The line sorts on.",
    "The line file has [opcua], and that needs the optional extra of the same name.",
    "Run `sudo deploy/install` again. With no installer, run `pip install '.[opcua]'` and restart the daemon.",
)
NO_OPCUA = warning(
    "no-opcua",
    "OPC UA is not being served, and the line sorts on. {problem}",
    "Its certificate or its key cannot be made or used.",
    "Put that right. It is tried again by itself.",
)
TOPIC_DENIED = warning(
    "topic-denied",
    "The MQTT broker at {host} turns down {topics}: {reason}. The line sorts on.",
    "Its access list does not let this line's user write there.",
    "Allow those topics at the broker, or correct mqtt.topic. They are tried again by themselves.",
)
NO_BROKER = warning(
    "no-broker",
    "Nothing reaches the MQTT broker at {host}, port {port}: {problem}. The line sorts on.",
    "The broker or the network is down, a key in [mqtt] is wrong, or another line has the same mqtt.line.",
    "Put that right. It is tried again by itself, and the counts are running totals, so none is lost.",
)
