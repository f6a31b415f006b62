// A plugin for the Clang Static Analyzer that reports a read or write of memory after `free`.
#include "clang/StaticAnalyzer/Core/BugReporter/BugType.h"
#include "clang/StaticAnalyzer/Core/Checker.h"
#include "clang/StaticAnalyzer/Core/PathSensitive/CallEvent.h"
#include "clang/StaticAnalyzer/Core/PathSensitive/CheckerContext.h"
#include "clang/StaticAnalyzer/Frontend/CheckerRegistry.h"

using namespace clang;
using namespace ento;

REGISTER_SET_WITH_PROGRAMSTATE(Freed, SymbolRef)

namespace {
class UseAfterFree : public Checker<check::PostCall, check::Location> {
  const BugType type{this, "Use after free", "Memory error"};

public:
  void checkPostCall(const CallEvent &call, CheckerContext &context) const {
    const IdentifierInfo *callee = call.getCalleeIdentifier();
    if (callee == nullptr || callee->getName() != "free" || call.getNumArgs() != 1)
      return;
    if (SymbolRef memory = call.getArgSVal(0).getAsSymbol())
      context.addTransition(context.getState()->add<Freed>(memory));
  }

  void checkLocation(SVal place, bool, const Stmt *access, CheckerContext &context) const {
    SymbolRef memory = place.getLocSymbolInBase();
    const bool is_freed = memory != nullptr && context.getState()->contains<Freed>(memory);
    if (!is_freed)
      return;
    if (ExplodedNode *node = context.generateNonFatalErrorNode()) {
      auto report = std::make_unique<PathSensitiveBugReport>(type, "This memory was freed", node);
      report->addRange(access->getSourceRange());
      context.emitReport(std::move(report));
    }
  }
};
} // namespace

extern "C" void clang_registerCheckers(CheckerRegistry &registry) {
  registry.addChecker<UseAfterFree>("custom.UseAfterFree", "Finds uses of freed memory", "");
}

extern "C" const char clang_analyzerAPIVersionString[] = CLANG_ANALYZER_API_VERSION_STRING;
