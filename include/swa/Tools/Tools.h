/*===- Tools.h - Entry points of the command-line tools -----------*- C -*-===*/

#ifndef SWA_TOOLS_TOOLS_H
#define SWA_TOOLS_TOOLS_H

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((visibility("default"))) int swaOptMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif /* SWA_TOOLS_TOOLS_H */
