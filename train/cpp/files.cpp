#include "files.h"

#include <ATen/ops/cat.h>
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
  if (!file) refuse(path, "cannot be opened");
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

at::Tensor read_idx(const std::filesystem::path& path, uint8_t rank) {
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

at::Tensor checked_labels(const std::filesystem::path& path, const at::Tensor& labels) {
  if (labels.numel() == 0 || labels.max().item<int64_t>() >= kClasses) {
    refuse(path, "does not hold labels from 0 to 9");
  }
  return labels.to(at::kLong);
}

Examples read_mnist_part(const std::filesystem::path& folder, const std::string& part) {
  const auto find = [&](const std::string& kind) {
    const std::string name = part + kind;
    return folder / (std::filesystem::is_regular_file(folder / name) ? name : name + ".gz");
  };
  const auto image_file = find("-images-idx3-ubyte");
  const auto label_file = find("-labels-idx1-ubyte");
  const at::Tensor images = read_idx(image_file, 3);
  const at::Tensor labels = checked_labels(label_file, read_idx(label_file, 1));
  if (!images.sizes().equals({labels.numel(), 28, 28})) {
    refuse(image_file, "does not hold an image of 28 x 28 for each label");
  }
  return {images.unsqueeze(1), labels};
}

/// A record is a label, then the red, the green and the blue pixels.
Examples read_cifar10_batch(const std::filesystem::path& path) {
  constexpr int64_t kRecord = 1 + 3 * 32 * 32;
  std::vector<uint8_t> bytes = read_bytes(path);
  if (bytes.size() % kRecord != 0) {
    refuse(path, "is cut short, or not of CIFAR-10's binary version");
  }
  const at::Tensor records =
      at::from_blob(bytes.data(), {std::ssize(bytes) / kRecord, kRecord}, at::kByte);
  const at::Tensor labels = checked_labels(path, records.select(1, 0));
  return {records.slice(1, 1).clone().view({-1, 3, 32, 32}), labels};
}

}  // namespace

Dataset read_mnist(const std::filesystem::path& folder) {
  return {read_mnist_part(folder, "train"), read_mnist_part(folder, "t10k")};
}

Dataset read_cifar10(const std::filesystem::path& folder) {
  std::vector<at::Tensor> images;
  std::vector<at::Tensor> labels;
  for (int batch = 1; batch <= 5; ++batch) {
    const Examples part = read_cifar10_batch(folder / c10::str("data_batch_", batch, ".bin"));
    images.push_back(part.images);
    labels.push_back(part.labels);
  }
  return {{at::cat(images), at::cat(labels)}, read_cifar10_batch(folder / "test_batch.bin")};
}
