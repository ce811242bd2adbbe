package labels_test

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kinlabels "github.com/kinship/kinship/labels"
)

func ExampleMerge() {
	current := map[string]string{"app": "web", "theirs": "1"}
	fmt.Println(kinlabels.Merge(current, map[string]string{"app": "web"}))
	fmt.Println(kinlabels.Merge(current, map[string]string{"tier": "db"}))
	// Output:
	// map[app:web theirs:1] false
	// map[app:web theirs:1 tier:db] true
}

func ExampleWithout() {
	fmt.Println(kinlabels.Without(map[string]string{"app": "web", "theirs": "1"}, "app"))
	// Output:
	// map[theirs:1] true
}

func ExampleMergeInto() {
	obj := &metav1.ObjectMeta{Name: "web"}
	fmt.Println(kinlabels.MergeInto(obj, map[string]string{"tier": "db"}, nil))
	fmt.Println(kinlabels.MergeInto(obj, map[string]string{"tier": "a/b"}, nil))
	// Output:
	// true <nil>
	// false labels: "web": invalid argument: value "a/b" of label "tier": '/' is not allowed
}

func ExampleInherit() {
	parent := map[string]string{"team": "blue", "argocd.argoproj.io/instance": "shop", "example.com/secret": "1"}
	fmt.Println(kinlabels.Inherit(parent, kinlabels.Deny("example.com/*")))
	// Output:
	// map[team:blue]
}

func ExampleTracker_Sync() {
	tracker := kinlabels.MustNewTracker("example.com/tracked")
	child := &metav1.ObjectMeta{Labels: map[string]string{"team": "mine"}}

	diff, _ := tracker.Sync(child, map[string]string{"team": "blue", "tier": "db"}, nil)
	fmt.Println(child.Labels, "contested:", diff.Labels.Contested)

	diff, _ = tracker.Sync(child, nil, nil)
	fmt.Println(child.Labels, "removed:", diff.Labels.Removed, "write:", diff.Changed())
	// Output:
	// map[team:mine tier:db] contested: [team]
	// map[team:mine] removed: [tier] write: true
}

func ExampleProtect() {
	tracker := kinlabels.MustNewTracker("example.com/tracked")
	selector, fromUser := map[string]string{"app": "web"}, map[string]string{"app": "other", "team": "blue"}

	template := &metav1.ObjectMeta{} // such as &deployment.Spec.Template.ObjectMeta
	diff, _ := tracker.Sync(template, fromUser, nil, kinlabels.Protect(selector))
	fmt.Println(template.Labels, "contested:", diff.Labels.Contested)
	// Output:
	// map[app:web team:blue] contested: [app]
}

func ExampleRecordOn() {
	tracker := kinlabels.MustNewTracker("example.com/tracked")
	deployment := &metav1.ObjectMeta{Name: "web"}
	template := &metav1.ObjectMeta{Labels: map[string]string{"team": "blue"}} // &deployment.Spec.Template.ObjectMeta

	// Starting to track the label changes the Deployment's annotations and not its template.
	diff, _ := tracker.Sync(template, map[string]string{"team": "blue"}, nil, kinlabels.Adopt(), kinlabels.RecordOn(deployment))
	fmt.Println("write:", diff.Changed(), "template:", template.Labels, template.Annotations)
	fmt.Println(deployment.Annotations)

	diff, _ = tracker.Sync(template, nil, nil, kinlabels.RecordOn(deployment))
	fmt.Println("removed:", diff.Labels.Removed)
	// Output:
	// write: true template: map[team:blue] map[]
	// map[example.com/tracked.kinship-held:kinship:v1:record labels=team annotations=]
	// removed: [team]
}
