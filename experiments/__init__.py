"""Assignment, A/B statistics, reports and the simulator."""
