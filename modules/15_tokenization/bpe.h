/// Byte-pair encoding: start from bytes, and merge neighbours. Include tokenization.h.
///
///     KnTokenizer *tokenizer = kn_bpe_tokenizer(vocabulary);
#pragma once

#include "tokenizer.h"

/// The bytes of a KnTokenPair variable, as a key for a KnInterner.
#define KN_PAIR_KEY(pair) ((KnByteSpan){(const char *)&(pair), sizeof(KnTokenPair)})

// Exercise: merge

/// A new interner in which the KN_PAIR_KEY of each merge's pair has that merge's rank as its
/// number.
KnInterner *kn_merge_ranks(const KnVocabulary *vocabulary);

/// Merges the `count` ids in place until no merge applies, and returns how many are left. `ranks`
/// is kn_merge_ranks(vocabulary), and `count` is from 0 to 2^31 - 1.
///
/// Each step takes the pair of neighbours with the lowest rank, the leftmost if it stands in
/// several places, and puts the merge's result in place of the two.
///
/// It takes time in proportion to count * log(count), however many merges the vocabulary has, and
/// leaves nothing in the scope.
int64_t kn_apply_merges(const KnVocabulary *vocabulary, const KnInterner *ranks, int64_t *ids,
                        int64_t count);

// Exercise: bpe

/// The tokenizer for `vocabulary`, which it retains. Like Hugging Face's byte-level BPE.
///
/// It cuts a text with kn_pieces and vocabulary->split. In each piece, every byte becomes the token
/// that is just that byte, whose id may be anything, and kn_apply_merges does the rest. A byte that
/// has no token is dropped before the merging, so its neighbours can merge.
///
/// Whatever takes a pass over the vocabulary, as kn_merge_ranks does, is done here, once.
///
/// Fails unless the vocabulary's kind is KN_BYTE_PAIRS.
KnTokenizer *kn_bpe_tokenizer(KnVocabulary *vocabulary);
