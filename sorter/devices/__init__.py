"""Modbus, device profiles, and the actuators, encoders and drives of a line."""
