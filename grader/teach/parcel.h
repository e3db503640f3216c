/// A tree of files that is put together out of sight and then delivered whole, as a folder or a
/// zip.
///
///     const char *parcel = temporary_path("");
///     pack_tools(parcel, modules);
///     deliver_zip(parcel, "out/bundle.zip");
///
/// Files are chosen by name and by the manifests, never by taking a folder as it is, so that
/// nothing which an instructor has left lying about goes with them.
#pragma once

#include "../course.h"

#define TEMPLATES "grader/teach/templates/"

void make_executable(const char *path);

/// Copies files to the same paths inside the parcel.
void pack(const char *parcel, Strings paths);

/// What building and grading take: the makefiles, the scripts, the grader and the runtime. Given
/// code that restates exercises (see restating_file) goes in only if one of `modules` needs it.
void pack_tools(const char *parcel, ModuleSet modules);

/// A given file that one of `modules` needs, and that holds answers to one of `assigned`; or NULL.
const char *restating_file(ModuleSet modules, ModuleSet assigned);

/// Its manifest, its headers and what it shares with later modules' tests.
void pack_contract(const char *parcel, const Module *module);

void pack_tests(const char *parcel, const Module *module);

/// Its solution's sources, without the mistakes.
void pack_reference(const char *parcel, const Module *module);

/// Dies if anything but an empty folder is at `path`.
void require_vacant(const char *path);

void deliver_folder(const char *parcel, const char *path);

/// Replaces the file at `path`, whose name must end with .zip.
void deliver_zip(const char *parcel, const char *path);
