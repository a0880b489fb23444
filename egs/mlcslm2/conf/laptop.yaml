# hintt's default system, told that there are two speakers. Nothing is trained.
extends: laptop
speakers: {min: 2, max: 2}
