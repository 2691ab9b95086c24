// Reverse-mode differentiation.
#pragma once
