/// What the page's JavaScript can call. It puts any bytes for a call in page_input first:
///
///     new Uint8Array(memory.buffer, page_input(bytes.length)).set(bytes);
///     page_feed(bytes.length);
///
/// A result that is a pointer lasts until the next call.
#pragma once

#pragma GCC visibility push(default)

/// Room for the next call's input.
void *page_input(int bytes);

/// Makes the models from a bundle (models.h). Returns the vocabulary's characters, in order.
const char *page_load(void);

/// The ten logits for 64 floats.
const float *page_read_digit(void);

/// Starts an empty text.
void page_restart(int seed);

/// Adds UTF-8 to the text. Fails on a character that is not in the vocabulary.
void page_feed(int bytes);

/// The logits of the next character.
const float *page_logits(void);

/// Draws the next character, adds it to the text, and returns its id.
int page_write(float temperature);

#pragma GCC visibility pop
