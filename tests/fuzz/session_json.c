/* The input is a session in the JSON form. Its length picks the reader. */
#include "readers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_stream(JSON_FILE, bytes_of(data, size), (unsigned)size);
    return 0;
}
