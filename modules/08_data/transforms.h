/// What is done to a batch on its way to the network. Include data.h.
///
/// A batch x has the shape (N, C, ...): N examples with C channels. A table is (N, C), and its
/// channels are its columns. A NaN stands for a missing value.
///
/// Each kernel here takes contiguous tensors, and its `out` overlaps no input. Each op takes any
/// strides, and returns a new row-major tensor of x's shape.
#pragma once

#include "loader.h"

// Exercise: moments

/// What is known of one channel's values so far. All 0 before the first.
typedef struct {
    double count, mean;
    double squares; ///< the sum of (value - mean)^2
} KnMoments;

/// Kernel: takes the values in x, float32 (N, C, ...), into `moments`, float64 (C, 3), whose rows
/// are KnMoments. NaNs are skipped. After an infinity, a row's mean and squares may be anything.
///
/// It works in double. `squares` stays accurate when the values are millions of times larger than
/// their spread, and is exactly 0 when they are all equal.
void kn_moments_cpu(KnTensor *moments, const KnTensor *x);
KN_KERNEL(moments);

// Exercise: stats

/// Two float32 vectors, with an entry for each channel.
typedef struct {
    KnTensor *mean, *std;
} KnChannelStats;

/// The mean and the standard deviation, sqrt(squares / count), of each channel of the dataset's x.
/// They are on the CPU, and both are 0 for a channel that is all NaN.
///
/// It fetches each example once, and holds at most 256 at a time. Fails if the dataset is empty, or
/// unless its x is float32 with two dimensions or more.
KnChannelStats kn_channel_stats(KnDataset *dataset);

// Exercise: normalize

/// Kernel: out = (x - mean[c]) / std[c] in channel c. All are float32; `mean` and `std` are (C).
///
/// A std of 0 counts as 1. Where x is NaN, out is 0: a missing value is taken to be the mean.
void kn_normalize_cpu(KnTensor *out, const KnTensor *x, const KnTensor *mean, const KnTensor *std);
KN_KERNEL(normalize);

/// Like torchvision's Normalize. The statistics may be on another device than x.
///
/// Fails unless x is float32 with two dimensions or more, and both statistics are float32 (C).
KnTensor *kn_normalize(const KnTensor *x, KnChannelStats stats);

// Exercise: flip

/// Kernel: each image of x, float32 (N, C, H, W), as it is or mirrored left to right, with equal
/// chance. Draw number i of `random`, and no other, decides for all the channels of image i.
void kn_random_flip_cpu(KnTensor *out, const KnTensor *x, KnRandom random);
KN_KERNEL(random_flip);

/// Like RandomHorizontalFlip on each image. Fails unless x is float32 with four dimensions.
KnTensor *kn_random_flip(const KnTensor *x, KnRandom random);

// Exercise: crop

/// Kernel: out[i][c][h][w] = x[i][c][h + down][w + right], or 0 where that is outside the image.
/// Both are float32 (N, C, H, W), and `padding` may be larger than H or W.
///
/// `down` and `right` are each from -padding to padding, with every pair equally likely. Draw
/// number i of `random`, and no other, decides the pair for image i.
void kn_random_crop_cpu(KnTensor *out, const KnTensor *x, int padding, KnRandom random);
KN_KERNEL(random_crop);

enum { KN_MAX_PADDING = 1 << 14 };

/// Like RandomCrop((H, W), padding) on each image.
///
/// Fails unless x is float32 with four dimensions and `padding` is from 0 to KN_MAX_PADDING.
KnTensor *kn_random_crop(const KnTensor *x, int padding, KnRandom random);

// Exercise: transformed

/// The steps, in the order in which they are done. One that is left out is skipped.
typedef struct {
    int crop_padding;
    bool flip;
    KnChannelStats normalize; ///< both tensors, or neither
} KnTransforms;

/// `source`, with these steps done to x in every fetch, and y as it is. It fetches nothing yet, so
/// a step that does not suit x fails at the first fetch. A crop_padding that kn_random_crop
/// refuses, such as a negative one, fails either then or at once.
///
/// The source, the crop and the flip each draw from their own fork of the fetch's `random`.
KnDataset *kn_transformed(KnDataset *source, KnTransforms transforms);
