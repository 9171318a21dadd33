#include "sync/snapshots.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "filter/filter_file.h"

namespace keysieve {
namespace {

// docs/formats.md has the note's layout. A change to how keys are normalised needs a new version.
constexpr uint64_t kNoteVersion = 1;
constexpr Duration kInterval = std::chrono::minutes(10);

}  // namespace

Snapshots::Snapshots(const std::filesystem::path& folder, Guard& guard, Builder& builder)
    : path_(folder.empty() ? folder : folder / (guard.options().name + ".snapshot")),
      guard_(guard),
      builder_(builder) {}

std::optional<WallTime> Snapshots::Resume(const std::stop_token& stop) {
  if (!exists()) return std::nullopt;
  const Status restored = builder_.Restore([this] { return Load(); }, stop);
  if (!restored.ok()) {
    LogWarning(Cat("guard ", guard_.options().name,
                   " cannot resume from its snapshot: ", restored.error().message));
    return std::nullopt;
  }
  save_at_ = clock_.Now() + kInterval;
  return scanned_at_;
}

void Snapshots::SaveIfDue(bool owes_scan) {
  if (owes_scan || undiscarded_ || clock_.Now() >= save_at_) Save(owes_scan);
}

void Snapshots::Save(bool owes_scan) {
  if (owes_scan || undiscarded_) return Discard();
  const MutexLock lock(mutex_);
  if (path_.empty() || !saving_) return;
  const Status saved = Write();
  save_at_ = clock_.Now() + (saved.ok() ? kInterval : kInterval / 10);
  const std::string error = saved.ok() ? "" : saved.error().message;
  if (std::exchange(last_error_, error) != error && !saved.ok())
    LogWarning(Cat("guard ", guard_.options().name, " cannot save its snapshot: ", error));
}

void Snapshots::BeforeSwap() {
  Discard();
  save_at_ = clock_.Now();
  scanned_at_ = clock_.WallNow();
}

void Snapshots::SetSaving(bool saving) {
  const MutexLock lock(mutex_);
  saving_ = saving;
}

bool Snapshots::exists() const {
  std::error_code unreadable;
  return std::filesystem::exists(path_, unreadable);
}

Result<Builder::Saved> Snapshots::Load() {
  // An earlier process may have found it outdated, and have been unable to discard it.
  if (access(std::filesystem::path(path_).parent_path().c_str(), W_OK) != 0) {
    return Error{Cat("it may be outdated, as state_dir cannot be written: ", ErrnoText(errno))};
  }
  KS_ASSIGN(const auto records, ReadFilterFile(path_));
  const FilterRecord& record = records[0];
  ByteReader note(record.note);
  if (note.Little(4) != kNoteVersion) return Error{path_ + " is not a snapshot of this version"};
  const auto source = guard_.trust().view()->source;
  if (note.Sized() != source->schema())
    return Error{"the table has changed, or which of its rows and columns the guard serves"};
  const std::optional<FilterKind> wanted = guard_.options().filter;
  const bool auto_chose = record.exact || record.kind() == FilterKind::kBlocked;
  if (!wanted || (wanted == FilterKind::kAuto ? !auto_chose : record.kind() != wanted) ||
      record.rate != guard_.options().false_positive_rate) {
    return Error{"the filter's settings have changed"};
  }
  Builder::Saved loaded{std::make_shared<Generation>(KeySet::Over(record, *wanted)),
                        std::string(note.Sized())};
  scanned_at_ = WallTime(std::chrono::seconds(note.Little(8)));
  loaded.generation->RestoreCounts(note);
  if (!note.ok()) return Error{path_ + " is damaged: its note is cut short"};
  return loaded;
}

// The bookmark is taken before the bits are copied, so they hold all that comes before it.
Status Snapshots::Write() {
  const auto view = guard_.trust().view();
  if (!view->complete() || !view->generation->keys()) return {};
  KS_ASSIGN(const std::string bookmark, builder_.Bookmark());
  if (guard_.trust().view()->gaps != view->gaps) return {};

  const Generation& generation = *view->generation;
  ByteWriter note;
  note.Little(kNoteVersion, 4).Sized(view->source->schema());
  note.Sized(bookmark).Little(scanned_at_.time_since_epoch() / std::chrono::seconds(1));
  generation.SaveCounts(note);
  if (note.bytes() == saved_note_ && exists()) return {};

  FilterRecord record = generation.keys()->record();
  record.keys = generation.load();
  record.note = note.bytes();
  KS_ASSIGN(Replacement replacement, Replacement::Begin(path_));
  KS_TRY(WriteFilterFile(replacement, {&record, 1}));
  saved_note_ = note.bytes();
  return {};
}

void Snapshots::Discard() {
  // An empty file is no snapshot either, and needs no right to change the folder.
  const bool gone = !exists() || unlink(path_.c_str()) == 0 || truncate(path_.c_str(), 0) == 0;
  if (std::exchange(undiscarded_, !gone) || gone) return;
  LogError(Cat("cannot remove the outdated ", path_, ": ", ErrnoText(errno),
               "; remove it before keysieve starts again"));
}

}  // namespace keysieve
