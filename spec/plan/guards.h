/* guards.h: finds the files that decide what passes: the plan's own, and the scripts that its nodes run. */
#pragma once

struct loader;
struct node;

/* Adds to the plan's `guards`: its files, what the checks of its own nodes run, and what those of its
 * commands run that may follow an agent. */
void find_guards(struct loader *loader);
/* A script of the project's own is an input whether or not the plan says so. */
void add_programs_to_inputs(struct loader *loader, struct node *node);
