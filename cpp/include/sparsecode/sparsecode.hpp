// The whole library. <sparsecode/eigen.hpp> adds overloads for Eigen's types.
#pragma once

#include "sparsecode/coders.hpp"
#include "sparsecode/convolutional.hpp"
#include "sparsecode/core.hpp"
#include "sparsecode/encode.hpp"
#include "sparsecode/learn.hpp"
#include "sparsecode/regression.hpp"
#include "sparsecode/restore.hpp"
#include "sparsecode/vision.hpp"
