/* One entry point for each command; argv[0] is the command's name. */
#ifndef GYRE_CLI_COMMANDS_H
#define GYRE_CLI_COMMANDS_H

#endif
