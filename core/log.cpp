#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <tenon/fork_safe_lock.h>
#include <tenon/log.h>
#include <tenon/printable.h>

#include <array>
#include <cstdlib>

namespace tenon {
namespace {

// Never destroyed, so that the destructors of statics can log.
spdlog::logger* make_logger() {
  const char* setting = std::getenv("TENON_LOG");
  if (setting == nullptr) return nullptr;
  auto logger =
      std::make_unique<spdlog::logger>("tenon", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("tenon %l: %v");
  logger->set_level(spdlog::level::from_str(setting));
  return logger.release();
}

}  // namespace

void write_log(LogLevel level, fmt::string_view format, fmt::format_args args) try {
  static spdlog::logger* const logger = make_logger();
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn};
  const auto severity = kLevels.at(static_cast<size_t>(level));
  if (logger != nullptr && logger->should_log(severity)) {
    const ForkDelay for_its_lock;
    logger->log(severity, printable(fmt::vformat(format, args)));
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the work matters more.
}

}  // namespace tenon
