"""The former hooks, until every protocol has moved onto layouts."""
# mypy: ignore-errors

from vitruv.errors import BadFileError, SetupError, counted, listing
from vitruv.formats.files import files_by_stem
from vitruv.harness.contract.about import About, Example, Exports
from vitruv.harness.contract.layout import Layout, Reading
from vitruv.harness.contract.settings import Options
from vitruv.harness.contract.trials import Record, Status, Trial


class FormerLayout(Layout):
    def find(self, protocol, place, seed, cases):
        return ()

    def read(self, protocol, trial):
        return Reading(True)

    def record_settings(self, protocol):
        return protocol.record_settings()


class Former:
    is_former = False
    study_file = None
    late_gates = ()
    suffixes = (".npz",)
    batch_size = 1
    hashed_options = ()

    def __init_subclass__(cls, **more):
        super().__init_subclass__(**more)
        if not cls.__module__.startswith("vitruv.protocols") or (cls.layouts and not cls.is_former):
            return
        if "layouts" in vars(cls):
            cls.is_former = False
            return
        cls.is_former, cls.layouts = True, (FormerLayout(),)
        names = ("citation", "released_note", "case_noun", "cluster_noun")
        cls.about = About(**{name: getattr(cls, name) for name in names if hasattr(cls, name)})
        if hasattr(cls, "write_example"):
            cls.example = Example(cls.write_example, getattr(cls, "example_paths", {"gt": "gt"}))
        if callable(vars(cls).get("exports")):
            cls.exports = Exports(cls.export_patterns, cls.exports)

    method = property(lambda self: self.context.method)
    wanted = property(lambda self: self.context.wanted)
    cleanup = property(lambda self: self.context.cleanup)
    workers = property(lambda self: self.context.workers, lambda self, value: setattr(self.context, "workers", value))
    seeds = property(lambda self: {str(seed): folder for seed, folder in enumerate(self.options.pred)})

    def locate(self, cases):
        trials = []
        for seed, folder in self.seeds.items():
            trials += self.trials_of(cases, seed, files_by_stem(folder, self.suffixes))
        return trials

    def precompute(self, trials):
        pass

    def before_extract(self, trials):
        pass

    def record_settings(self):
        known = {*Options.model_fields, *self.hashed_options}
        own = {name: value for name, value in self.options if name not in known}
        return own, self.study.frozen, self.method.model_dump_json(exclude={"name"}), self.findings.signature

    def inspect(self, trials):
        return self.extract(trials)

    @classmethod
    def check_submission(cls, pred, findings, workers):
        raise SetupError(f"{cls.name}: `--gt` is missing, and predictions can only be checked against it.")

    def declared_unavailable(self, metric):
        return self.context.ruled_out(metric)

    def gather(self, work, names, label):
        return self.context.gather(work, names, label, self.batch_size)

    def cached_rows(self, *given):
        return self.context.cached_rows(*given)

    def trials_of(self, cases, seed, files):
        self.warn_of_unscheduled(self.seeds[seed], files, cases)
        return [Trial(case, seed, (files[case.id],) if case.id in files else ()) for case in cases]

    def warn_of_unscheduled(self, place, found, cases):
        if extra := sorted(set(found) - {case.id for case in cases} - self.findings.broken_cases):
            what = counted(len(extra), f"unscheduled {self.about.case_noun}")
            self.findings.warnings.append(f"{place}: the predictions for {what} are ignored: {listing(extra)}.")

    @staticmethod
    def attempt(score, trial):
        try:
            return score(trial)
        except BadFileError as error:
            if error.path not in trial.files:
                raise
            return Record(Status.INVALID, error.brief)
