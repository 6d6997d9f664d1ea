#pragma once

#define SIDEBOX_VERSION "0.2.0"
