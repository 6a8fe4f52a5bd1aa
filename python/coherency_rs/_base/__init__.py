"""What every other part uses: checks of numbers, plane geometry, threads and extras."""
