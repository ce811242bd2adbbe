package childrentest

// RunWithPassTimeout is TestReconciler with less patience.
var RunWithPassTimeout = testReconciler

// Hazards returns every Hazard.
var Hazards = allHazards
