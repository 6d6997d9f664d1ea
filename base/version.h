#pragma once

#define SIDEBOX_VERSION "0.1.0"
