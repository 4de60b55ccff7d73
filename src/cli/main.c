#include "base/say.h"

int main(void)
{
    say("no command is built yet");
    return 1;
}
