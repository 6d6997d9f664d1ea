#pragma once

#define SIDEBOX_VERSION "0.3.0"
