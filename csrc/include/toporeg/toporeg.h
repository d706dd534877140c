// Everything in toporeg's C++ interface.
#pragma once

#include <toporeg/diagram.h>
#include <toporeg/modules.h>
#include <toporeg/sampler.h>
#include <toporeg/separation.h>
