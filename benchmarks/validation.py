"""The long versions of the tests' checks of the likelihood and of the intervals."""

from concurrent.futures import ProcessPoolExecutor

from tests.studies import FIELDS, coverage, likelihood_error

ERRORS = [0.0, 0.02, 0.065, 0.43, 0.7, (0.0, 0.7)]


def main():
    print("Truth inside the 68% interval, 200 synthetic samples (sampling error 3.3%):")
    print(*(f"{name} {share:.1%}" for name, share in coverage(range(200)).items()), sep=", ")

    print("\nLargest |fast - direct| ln L, by error in modulus:\n")
    print("| Stars | Field |", " | ".join(map(str, ERRORS)), "|")
    with ProcessPoolExecutor(2) as pool:
        for n_stars, n_points in (100, 8), (20_000, 8), (1_000_000, 2):
            for field in FIELDS:
                jobs = [pool.submit(likelihood_error, n_stars, field, s, n_points) for s in ERRORS]
                worst = " | ".join(f"{job.result():.3f}" for job in jobs)
                print(f"| {n_stars:,} | {field} | {worst} |", flush=True)


if __name__ == "__main__":
    main()
