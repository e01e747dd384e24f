"""The example batch of the API's documentation. It is model-written, and runs on the example corpus there."""

BATCH = {
    "domain": "scientific",
    "corpus": "example",
    "artifacts": [
        {
            "id": "example-1",
            "title": "Forecasting River Floods from Sparse Gauges",
            "abstract": "We study flood forecasting for rivers that have few gauges, and combine rainfall with radar.",
            "date": "2024-05",
            "related_work": (
                "## Flood forecasting\n\nRecurrent networks trained on many catchments predict river discharge better"
                " than calibrated physical models [1]. Where gauges are missing, satellite radar can map the extent"
                " of a flood through cloud [2]. Neither line of work uses the other's data, which is the gap that"
                " this paper addresses."
            ),
            "references": [
                {"title": "Learning River Discharge Across Many Catchments"},
                {"title": "Mapping Flood Extent with Satellite Radar"},
            ],
        }
    ],
    "options": {"candidates": 1},
}
