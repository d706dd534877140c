#pragma once

#define TOPOREG_API __attribute__((visibility("default")))
