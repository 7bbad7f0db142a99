"""How the GAN's time and memory grow with the rows and with the columns."""

from benchmarks.common import header, in_new_process, row

JOB = """
import gan, pandas as pd, warnings
from benchmarks.tables import CLINIC_EDGES, clinic
warnings.simplefilter("ignore")
copies = range({columns} // 13)
rows = pd.concat([clinic({rows}, k).add_suffix(str(k)) for k in copies], axis=1)
edges = [(a + str(k), b + str(k)) for k in copies for a, b in CLINIC_EDGES]
gan.fit(clinic(100, 0), CLINIC_EDGES, max_steps=1)
seconds, model = timed(lambda: gan.fit(rows, edges), 0.1)
print(seconds, model.history[-1]["step"], timed(lambda: model.sample(100_000), 0.1)[0])
"""

if __name__ == "__main__":
    header("Rows", "Columns", "Training, s", "Steps", "100,000 new rows, s", "Peak MB")
    for rows, columns in [(10**4, 13), (10**5, 13), (10**6, 13), (10**4, 52), (10**4, 507)]:
        printed, peak = in_new_process(JOB.format(rows=rows, columns=columns))
        seconds, steps, sampling = printed.split()
        row(f"{rows:,}", columns, float(seconds), steps, float(sampling), f"{peak:,.0f}")
