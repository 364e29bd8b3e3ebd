/* On the serial port and as the unit given. Input register n holds 0x1000 + n. */
#include <modbus/modbus.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 100 };

int main(int count, char **arguments) {
    if (count != 3) return 2;
    modbus_mapping_t *memory = modbus_mapping_new(SIZE, SIZE, SIZE, SIZE);
    for (int n = 0; n < SIZE; n++) memory->tab_input_registers[n] = 0x1000 + n;

    modbus_t *port = modbus_new_rtu(arguments[1], 115200, 'N', 8, 1);
    if (modbus_set_slave(port, atoi(arguments[2])) < 0 || modbus_connect(port) < 0) return 1;
    setbuf(stdout, NULL);
    printf("listening\n");

    uint8_t request[MODBUS_MAX_ADU_LENGTH];
    int length;
    while ((length = modbus_receive(port, request)) >= 0)
        if (length) modbus_reply(port, request, length, memory);
    return 0;
}
