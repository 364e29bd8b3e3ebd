# make UNIT=2 BAUD=250000 builds unit-2.hex for a Controllino MEGA. README.md says how to flash it.
UNIT ?= 1
BAUD ?= 250000
OUT ?= build

CORE = valves.c modbus.c
WARNINGS = -std=c11 -Wall -Wextra -Werror -pedantic

.PHONY: firmware check
firmware:
	mkdir -p $(OUT)
	avr-gcc $(WARNINGS) -O2 -flto -mmcu=atmega2560 -DUNIT=$(UNIT) -DBAUD=$(BAUD)UL \
		$(CORE) controllino-mega.c -o $(OUT)/unit-$(UNIT).elf
	avr-objcopy -O ihex $(OUT)/unit-$(UNIT).elf $(OUT)/unit-$(UNIT).hex

check:
	cppcheck --quiet --error-exitcode=1 --enable=warning,style,performance,portability --std=c11 --platform=avr8 \
		--library=avr -DUNIT=$(UNIT) -DBAUD=$(BAUD) $(CORE) controllino-mega.c
