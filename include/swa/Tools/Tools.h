/*===- Tools.h - Entry points of the command-line tools -----------*- C -*-===*/

#ifndef SWA_TOOLS_TOOLS_H
#define SWA_TOOLS_TOOLS_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)
int swaCompileMain(int argc, char **argv);
int swaOptMain(int argc, char **argv);
int swaRunMain(int argc, char **argv);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* SWA_TOOLS_TOOLS_H */
