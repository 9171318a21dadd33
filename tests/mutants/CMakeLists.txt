# Builds with one line broken, which the tests must catch. Each has its own copy of one source file,
# which is linked in place of the library's.

function(keysieve_mutated target file from to)
  set(source "${PROJECT_SOURCE_DIR}/src/${file}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  file(READ "${source}" text)
  string(REPLACE "${from}" "${to}" broken "${text}")
  if(broken STREQUAL text)
    message(FATAL_ERROR "${file} no longer has: ${from}")
  endif()
  file(CONFIGURE OUTPUT ${target}.cc CONTENT "@broken@" @ONLY)
  add_executable(${target} "${CMAKE_CURRENT_BINARY_DIR}/${target}.cc")
endfunction()

# The model test that `test` names must report a violation that matches `caught`.
function(keysieve_mutant name file from to caught)
  keysieve_mutated(mutant_${name} ${file} "${from}" "${to}")
  target_link_libraries(mutant_${name} PRIVATE model_cases)
  # The first such violation ends the test.
  add_test(NAME Mutant.${name} COMMAND bash -c [[grep -m1 -E "$2" <(exec "$0" "$1"); found=$?; kill $!; exit $found]]
    $<TARGET_FILE:mutant_${name}> --gtest_filter=Model.${test} "seed [0-9]+, key .*${caught}")
  set_tests_properties(Mutant.${name} PROPERTIES LABELS model)
endfunction()

set(test NoInterleavingBreaksThePromise)
keysieve_mutant(integer_check guard/check.cc
  "if (lacks_some && verdict == Verdict::kAwaitFence)"
  "if (lacks_some && verdict == Verdict::kAwaitFence && !keys_.empty())" "an integer check denies")
keysieve_mutant(check_after_a_schema_change guard/check.cc
  " && view->source == view_->source" "" "check denies")
keysieve_mutant(lookup_after_a_schema_change guard/lookup.cc
  "view_->source != view->source" "false" "a lookup denies")
keysieve_mutant(late_joiner guard/lookup.cc
  "Evidence::OfRead(result)" "Evidence{TimePoint::max(), result.complete}" "denies a row: absent by database")
keysieve_mutant(read_of_a_replica guard/reader.cc ".complete = !doubt" ".complete = true" "denies a row: absent by database")
keysieve_mutant(shadow_mode guard/promise.cc "evidence.shadow || " "" "in shadow mode")
keysieve_mutant(rehearsal guard/check.cc
  "rehearsed.shadow &= !rehearses_;" "if (std::exchange(rehearsed.shadow, false)) rehearsed.current_to = TimePoint::max();"
  "would deny a row")
keysieve_mutant(shared_cache cache/shared_rows.cc
  " || !ledger_.Unchanged(flight.key, read_at)" "" "old row: found row by redis")
keysieve_mutant(file_mirror mirror/file_keeper.cc
  "evidence.complete &= " "evidence.complete |= " "the file mirror denies")
keysieve_mutant(fresh_rows guard/lookup.cc
  "if (!fresh_) return Verdict::kAbsent;" "return Verdict::kAbsent;" "fresh, a wrong or old row: found row by cache")
keysieve_mutant(preload cache/caches.cc
  " && !flights_->changed->contains(row.key.id)" "" "(old row|at rest): found row.* by cache")
keysieve_mutant(learning guard/check.cc
  "  if (learns) AskNulls(*view);\n  const bool lacks_some = size() > 0 && std::memchr(may_exist_.data(), 0, size()) != nullptr;"
  "  const bool lacks_some = std::ranges::count(may_exist_, 0) > 0;\n  if (learns) AskNulls(*view);" "check denies")
keysieve_mutant(gate_after_a_failed_read gate/visit.cc
  "answer.outcome != Outcome::kAbsent" "answer.outcome == Outcome::kFound" "a row is (denied|refused) by the gate")
keysieve_mutant(bounded_query query/question.cc "check->BeStrict();" "" "the query guard denies")
keysieve_mutant(condition key/key_changes.cc "if (!may_move) return" "if (std::exchange(may_move, false) || !may_move) return" "denies a row")

set(test NoInterleavingOfShardsBreaksThePromise)
keysieve_mutant(moving_row shard/search.cc "!moved && " "(moved || !moved) && " "denies a row")
keysieve_mutant(prepared_move shard/search.cc
  "if (count != 1 || reads_.size() == 1) return false;" "if (count >= 0) return false;" "(denies|lacks) a row")
keysieve_mutant(unfinished_search shard/search.cc
  "Complete({*doubt, began_})" "Complete({*doubt, began_, true})" "denies a row")
keysieve_mutant(lost_shard shard/search.cc "&& !lost && settled_" "&& settled_" "(denies|lacks) a row")
keysieve_mutant(move_past_a_scan guard/trust.cc "view_.needs_fence_after = clock_.Now();" "" "denies a row: absent by filter")
keysieve_mutant(new_table shard/shard_group.cc "events_.OnLoss(reason);" "" "denies a row")

# For the fault run.
keysieve_mutated(keysieve_unfenced guard/promise.cc "evidence.current_to > as_of" "true")
target_link_libraries(keysieve_unfenced PRIVATE keysieve_cli)
set_target_properties(keysieve_unfenced PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# For e2e/mysql/test_settling.py.
keysieve_mutated(keysieve_unsettled db/mysql/row_reader.cc "Isolation::kUncommitted" "Isolation::kCommitted")
target_link_libraries(keysieve_unsettled PRIVATE keysieve_cli)
set_target_properties(keysieve_unsettled PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
