#include "swa/Tools/Tools.h"

int main(int argc, char **argv) { return swaRunMain(argc, argv); }
