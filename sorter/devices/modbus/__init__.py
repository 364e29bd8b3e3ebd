"""Modbus RTU and the devices on it."""
