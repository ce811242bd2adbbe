package hazards

// A Hazard is a childrentest.Hazard, where each is described.
type Hazard string

// The hazards.
const (
	TakenName        Hazard = "TakenName"
	CopiedChild      Hazard = "CopiedChild"
	Bystander        Hazard = "Bystander"
	NamesakeOwner    Hazard = "NamesakeOwner"
	UnwantedChild    Hazard = "UnwantedChild"
	EditedOwner      Hazard = "EditedOwner"
	BackgroundDelete Hazard = "BackgroundDelete"
	ForegroundDelete Hazard = "ForegroundDelete"
	OrphanDelete     Hazard = "OrphanDelete"
	RecreatedOwner   Hazard = "RecreatedOwner"
	Restore          Hazard = "Restore"
	Crash            Hazard = "Crash"
	LostReply        Hazard = "LostReply"
	LaggingCache     Hazard = "LaggingCache"
	RewoundCache     Hazard = "RewoundCache"
	ConcurrentWrite  Hazard = "ConcurrentWrite"
	Resync           Hazard = "Resync"
	Restart          Hazard = "Restart"
)

// noHazard marks the clean run.
const noHazard Hazard = "clean run"

// All returns every Hazard, by name.
func All() []Hazard {
	return []Hazard{
		BackgroundDelete, Bystander, ConcurrentWrite, CopiedChild, Crash, EditedOwner, ForegroundDelete, LaggingCache, LostReply,
		NamesakeOwner, OrphanDelete, RecreatedOwner, Restart, Restore, Resync, RewoundCache, TakenName, UnwantedChild,
	}
}
