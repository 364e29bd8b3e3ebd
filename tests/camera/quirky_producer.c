/* Stands in front of a sound GenTL producer, and adds the fault that the variable QUIRK names.
   Every function that is not defined here is the sound producer's own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { ACCESS_DENIED = -1005, NOT_AVAILABLE = -1014, NEW_BUFFER = 1, PORT_MODULE = 4 };

#define SOUND(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int32_t GCGetPortInfo(void *port, int32_t command, int32_t *type, void *value, size_t *size);

static _Thread_local int32_t own_error;

static int has(const char *quirk) {
    const char *quirks = getenv("QUIRK");
    return quirks && strstr(quirks, quirk);
}

int32_t GCGetLastError(int32_t *code, char *text, size_t *size) {
    const char *message = has("bad-text") ? "\xca\xa7\xb0\xdc" : "It failed";
    SOUND(GCGetLastError)(code, NULL, size);
    *size = strlen(message) + 1;
    if (own_error) *code = own_error;
    if (text) {
        strcpy(text, message);
        own_error = 0;
    }
    return 0;
}

int32_t GCRegisterEvent(void *module, int32_t kind, void **event) {
    if (has("no-events") && kind != NEW_BUFFER) return own_error = NOT_AVAILABLE;
    return SOUND(GCRegisterEvent)(module, kind, event);
}

int32_t GCGetNumPortURLs(void *port, uint32_t *count) {
    char module[64] = "";
    size_t size = sizeof module;
    int32_t type;
    SOUND(GCGetPortInfo)(port, PORT_MODULE, &type, module, &size);
    if (has(strncmp(module, "TL", 2) ? "no-camera-xml" : "no-module-xml")) {
        *count = 0;
        return 0;
    }
    return SOUND(GCGetNumPortURLs)(port, count);
}

int32_t IFOpenDevice(void *interface, const char *id, int32_t access, void **device) {
    if (has("taken")) return own_error = ACCESS_DENIED;
    return SOUND(IFOpenDevice)(interface, id, access, device);
}
