// Where this toolkit is, and the environment through which programs find it.
#ifndef BELAY_CLI_ENVIRONMENT_H_
#define BELAY_CLI_ENVIRONMENT_H_

// The folder that holds bin/belay, with links resolved. Null, after a message, if it is unknown.
const char *cli_toolkit_root(void);

// Points this process's environment at the toolkit. Returns 0, or CLI_TROUBLE after a message.
int cli_environment_enter(void);

#endif  // BELAY_CLI_ENVIRONMENT_H_
