#include "idx.h"

#include <ATen/ops/from_blob.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

/// Ten times EMNIST's largest file.
constexpr size_t kMaxBytes = size_t{6} << 30;

[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& reason) {
  throw std::runtime_error(path.string() + ": " + reason);
}

/// zlib passes an uncompressed file through.
std::vector<uint8_t> read_bytes(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) refuse(path, "cannot be opened, with or without its .gz");
  std::vector<uint8_t> bytes;
  std::array<uint8_t, 1 << 16> block{};
  for (int count = 0; (count = gzread(file.get(), block.data(), block.size())) > 0;) {
    bytes.insert(bytes.end(), block.begin(), block.begin() + count);
    if (bytes.size() > kMaxBytes) refuse(path, "holds more than 6 GiB");
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) refuse(path, "is cut short, damaged or unreadable");
  return bytes;
}

}  // namespace

at::Tensor read_idx(std::filesystem::path path, uint8_t rank) {
  if (!std::filesystem::is_regular_file(path)) path += ".gz";
  std::vector<uint8_t> bytes = read_bytes(path);
  const size_t header = 4 + size_t{4} * rank;
  if (bytes.size() < header || bytes[0] != 0 || bytes[1] != 0 || bytes[2] != 8 ||
      bytes[3] != rank) {
    refuse(path, "is not an IDX file of bytes with " + std::to_string(rank) + " axes");
  }
  std::vector<int64_t> shape(rank);
  for (size_t at = 4; at < header; ++at) shape[at / 4 - 1] = shape[at / 4 - 1] << 8 | bytes[at];
  double promised = 1;  // As an integer, a damaged header's product could overflow.
  for (const int64_t size : shape) promised *= static_cast<double>(size);
  if (promised != static_cast<double>(bytes.size() - header)) {
    refuse(path,
           c10::str("has ", bytes.size() - header,
                    " bytes of data, but its header gives the shape ", at::IntArrayRef(shape)));
  }
  return at::from_blob(bytes.data() + header, shape, at::kByte).clone();
}
