// Finding and loading plugins, sound and faulty.
#include <algorithm>
#include <filesystem>
#include <fstream>

#include "mock_device.h"

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = fs::temp_directory_path() / "tenon-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ~TemporaryFolder() { fs::remove_all(path_); }

  fs::path operator/(const char* name) const { return path_ / name; }

 private:
  fs::path path_;
};

void expect_usable(Device device) {
  EXPECT_EQ(values_of(mul(floats({1, 2}, device), 2)), (Floats{2, 4}));
}

TEST(Loader, RefusesAFaultyPluginWholeAndSaysWhyEachTime) {
  const std::pair<std::string, std::string> faults[]{{"no_entry_point", "tenon_plugin_init"},
                                                     {"wrong_major", "ABI 2.0"},
                                                     {"null_slot", "download"},
                                                     {"duplicate_device", "'cpu'"},
                                                     {"malformed_schema", "::broken"},
                                                     {"unknown_kernel", "aten::no_such_operator"}};
  const size_t plugin_count = discover_plugins().size();
  const size_t operator_count = all_operators().size();
  for (const auto& [fault, reason] : faults) {
    const std::string path = faulty_plugin(fault);
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_TRUE(fails_with(TENON_ERROR_PLUGIN, {fs::path(path).filename(), reason},
                             [&] { load_plugin(path); }));
    }
    EXPECT_THROW(Device{fault}, DeviceError);
  }
  EXPECT_EQ(discover_plugins().size(), plugin_count);
  EXPECT_EQ(all_operators().size(), operator_count);
  expect_usable("cpu");
}

TEST(Loader, TriesAFailedInitAgain) {
  const std::string path = faulty_plugin("failing_init");
  EXPECT_TRUE(
      fails_with(TENON_ERROR_PLUGIN, {"the driver is not installed"}, [&] { load_plugin(path); }));
  setenv("TENON_FAULTY_DRIVER", "1", 1);
  load_plugin(path);
  expect_usable("failing_init");
}

TEST(Loader, AcceptsOtherMinorVersions) {
  for (const char* name : {"newer_minor", "older_minor"}) {
    EXPECT_EQ(load_plugin(faulty_plugin(name)).name, name);
    expect_usable(name);
  }
}

TEST(Loader, ExplainsAPathThatIsNoPlugin) {
  const TemporaryFolder folder;
  std::ofstream(folder / "text.so") << "This is not a shared library.\n";
  fs::create_symlink(folder / "loop.so", folder / "loop.so");
  for (const fs::path& path :
       {folder / "absent.so", folder / "text.so", folder / "loop.so", folder / "", fs::path()}) {
    EXPECT_TRUE(fails_with(TENON_ERROR_PLUGIN, {"can't load", path.filename()},
                           [&] { load_plugin(path); }));
  }
}

TEST(Loader, TakesOnePluginByTwoPathsAsOne) {
  const std::string path = faulty_plugin("sound");
  const PluginInfo first = load_plugin(path);
  const Tensor x = floats({1}, "sound");
  const size_t operator_count = all_operators().size();

  const TemporaryFolder folder;
  fs::create_symlink(path, folder / "link.so");
  EXPECT_EQ(load_plugin(folder / "link.so").path, first.path);
  EXPECT_EQ(load_plugin(fs::relative(path)).path, first.path);
  // Another file could be another version, which mustn't be passed over in silence.
  fs::copy_file(path, folder / "copy.so");
  EXPECT_TRUE(fails_with(TENON_ERROR_PLUGIN, {"already loaded", first.path},
                         [&] { load_plugin(folder / "copy.so"); }));

  EXPECT_EQ(all_operators().size(), operator_count);
  EXPECT_EQ(x.device(), Device("sound"));
  expect_usable("sound");
}

TEST(Loader, ExplainsABadDeviceName) {
  const std::pair<const char*, const char*> names[]{
      {"absent", "libtenon_absent.so"}, {"mock:2", "has 2"},       {"mock:-1", "NAME:INDEX"},
      {"mock:", "NAME:INDEX"},          {"mock:0x", "NAME:INDEX"}, {"cpu:1", "has 1"}};
  for (const auto& [name, reason] : names) {
    EXPECT_TRUE(fails_with(TENON_ERROR_DEVICE, {reason}, [&] { (void)Device(name); }));
  }
}

TEST(LoaderDeathTest, OpensAPluginWhenItsDeviceIsFirstNamed) {
  in_new_process([] {
    expect_usable("cpu");
    EXPECT_EQ(find_operator("mock::scale"), nullptr);
    expect_usable("mock");
    EXPECT_NE(find_operator("mock::scale"), nullptr);
  });
}

TEST(LoaderDeathTest, NeverSearchesTheCurrentDirectory) {
  in_new_process([] {
    fs::current_path(FAULTY_PLUGIN_DIR);
    setenv("TENON_PLUGIN_PATH", ":/no/such/folder::", 1);
    EXPECT_THROW(Device{"sound"}, DeviceError);
  });
}

TEST(LoaderDeathTest, ListsFaultyPluginsWithTheirReasonsAndLoadsTheRest) {
  in_new_process([] {
    setenv("TENON_PLUGIN_PATH", FAULTY_PLUGIN_DIR, 1);
    const std::vector<PluginInfo> plugins = discover_plugins();
    const auto problem_of = [&](const std::string& name) {
      const auto found = std::ranges::find(plugins, name, &PluginInfo::name);
      return found != plugins.end() ? found->problem : "not listed";
    };
    EXPECT_EQ(problem_of("sound"), "");
    EXPECT_TRUE(problem_of("failing_init").ends_with("the driver is not installed"));
    EXPECT_TRUE(fails_with(TENON_ERROR_DEVICE, {"'failing_init'", "the driver is not installed"},
                           [] { (void)Device("failing_init"); }));
    expect_usable("sound");
  });
}

}  // namespace
}  // namespace tenon::testing
