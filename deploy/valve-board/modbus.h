/* The board's Modbus RTU server. README.md has its registers. */
#ifndef MODBUS_H
#define MODBUS_H

#include <stdint.h>

/* Moves one byte, or answers a request that is complete. */
void modbus_serve(uint8_t unit);

#endif
