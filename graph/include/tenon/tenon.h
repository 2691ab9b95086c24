// All of Tenon's C++ API.
#pragma once

#include <tenon/autocast.h>
#include <tenon/autograd.h>
#include <tenon/compile.h>
#include <tenon/generated/functions.h>
#include <tenon/model.h>
#include <tenon/operator.h>
#include <tenon/plugins.h>
#include <tenon/profile.h>
#include <tenon/syntax.h>
#include <tenon/tensor_files.h>
