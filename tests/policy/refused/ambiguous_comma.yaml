false_alarms_per_year: 1,000
# policy:1: `false_alarms_per_year`: should be a valid number
