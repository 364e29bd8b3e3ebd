"""The OPC UA server. Only this folder imports asyncua, which is an optional extra."""
