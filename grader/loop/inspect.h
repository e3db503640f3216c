/// NAN=1 and GRAPH=1. For tests, they run a case again after the grading, so they change no
/// verdict.
#pragma once

#include "../grade.h"

/// Names the op behind the first NaN of the failing case: under NAN=1, or if the failure shows one.
void print_first_nan(const Grade *grade, int exercise);

/// Under GRAPH=1, draws the first graph that the failing case runs backward through. With no
/// failure (`exercise` is -1), that of the first test that has one.
void draw_test_graph(const Grade *grade, int exercise);

/// Makes a program draw its first graph to `stem`, as kn_draw_graph does, just before it runs
/// backward through it. The recipe has module 03.
void add_graph_picture(Recipe *recipe, const char *stem);
